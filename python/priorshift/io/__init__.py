"""Model files, and tables read as streams."""
