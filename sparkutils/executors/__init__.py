"""Executors, which run the tasks of a job, and the Spark session and JVM that `SparkExecutor` needs."""
