"""An API server in memory. A seeded test sends the same requests to it and to kube-apiserver.

cluster (the verbs) --> admission (prune, default, validate) --> ownership --> storage
"""
