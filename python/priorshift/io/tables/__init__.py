"""CSV, TSV, JSON Lines and Parquet files, read a chunk at a time; and results, written whole."""
