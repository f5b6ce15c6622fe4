# From the repository root: docker build -f kubernetes/Dockerfile -t IMAGE .
# Spark's own images have Python 3.10, which is too old, so Spark comes from the pyspark package.
FROM docker.io/library/debian:12

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates openjdk-17-jre-headless python3-venv tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 185 --create-home spark \
    && python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH SPARK_HOME=/opt/venv/lib/python3.11/site-packages/pyspark

ARG EXTRAS
ARG MODELS="en_core_web_sm zh_core_web_sm"
COPY . /opt/corpusvec
RUN cd /opt/corpusvec \
    && pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}" py-rattler spacy-pkuseg \
    && python scripts/install_conda.py models $MODELS

# A numeric user lets Kubernetes verify runAsNonRoot.
USER 185
WORKDIR /home/spark
# Compile the kernels once, rather than in every pod. The build host's name may not resolve.
RUN SPARK_LOCAL_IP=127.0.0.1 corpusvec warm-up
ENTRYPOINT ["tini", "-s", "--", "bash", "/opt/corpusvec/kubernetes/entrypoint.sh"]
