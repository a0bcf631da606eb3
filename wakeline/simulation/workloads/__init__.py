"""What the kubelet and Kubernetes' own controllers do, as far as an operator waits for it."""
