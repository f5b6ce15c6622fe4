"""Locations on local disks, HDFS and object stores, with locks, manifests and Parquet parts."""
