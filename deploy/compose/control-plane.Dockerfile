# etcd and Kubernetes from conda-forge: the same builds that `wakeline up` and the tests run.
FROM python:3.11-slim
COPY . /source
ENV XDG_CACHE_HOME=/opt/cache PATH=/opt/bin:$PATH
RUN python -m venv /tmp/fetch \
    && /tmp/fetch/bin/pip install --no-cache-dir --no-deps -c /source/requirements.txt /source py-rattler \
    && mkdir /opt/bin \
    && for program in etcd kube-apiserver kube-controller-manager kubectl; do \
        found=$(/tmp/fetch/bin/python -c \
            "from wakeline.localstack.binaries import locate; print(locate('$program'))") \
        && ln -s "$found" /opt/bin/ || exit 1; \
    done \
    && ln -s "$(readlink /opt/bin/etcd)ctl" /opt/bin/ \
    && rm -rf /tmp/fetch /opt/cache/wakeline/packages /opt/cache/wakeline/repodata
