# Spark starts a pod with the argument `driver` or `executor`, and passes the rest in environment variables.
set -e

case "$1" in
  driver)
    exec spark-submit --deploy-mode client --conf "spark.driver.bindAddress=$SPARK_DRIVER_BIND_ADDRESS" "${@:2}"
    ;;
  executor)
    options=()
    # Their order matters, and the shell would list SPARK_JAVA_OPT_10 before SPARK_JAVA_OPT_2.
    for name in $(printf '%s\n' "${!SPARK_JAVA_OPT_@}" | sort --version-sort); do options+=("${!name}"); done
    exec java "${options[@]}" "-Xmx$SPARK_EXECUTOR_MEMORY" \
      -cp "$SPARK_CONF_DIR:$SPARK_HOME/jars/*${SPARK_CLASSPATH:+:$SPARK_CLASSPATH}" \
      org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend \
      --driver-url "$SPARK_DRIVER_URL" --app-id "$SPARK_APPLICATION_ID" \
      --executor-id "$SPARK_EXECUTOR_ID" --cores "$SPARK_EXECUTOR_CORES" \
      --resourceProfileId "$SPARK_RESOURCE_PROFILE_ID" \
      --hostname "$SPARK_EXECUTOR_POD_IP" --podName "$SPARK_EXECUTOR_POD_NAME"
    ;;
  *)
    exec "$@"
    ;;
esac
