"""A weekly refresh of Spanish Wikipedia vectors, for Airflow 3. Put `corpusvec` on the workers' PATH."""

from datetime import datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG("corpusvec_es", schedule="@weekly", start_date=datetime(2026, 1, 1), catchup=False, max_active_runs=1):
    # The last output line is the dump's directory, which Airflow stores as an XCom. A retry resumes the download.
    fetch = BashOperator(
        task_id="fetch",
        bash_command="corpusvec fetch wikipedia --lang es -o /data/dumps",
        retries=3,
        retry_delay=timedelta(minutes=30),
    )
    # Exit code 3 (the release gate failed) fails the task. On a cluster, use spark-submit jobs/refresh.py.
    refresh = BashOperator(
        task_id="refresh",
        bash_command='corpusvec refresh es-wikipedia --input "$DUMP" --out /data/vectors/es --set release.keep=6',
        env={"DUMP": "{{ ti.xcom_pull(task_ids='fetch') }}"},
        append_env=True,
    )
    fetch >> refresh
