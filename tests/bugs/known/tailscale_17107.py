"""Each reconcile adds the proxy's address to the Service's status again, so the list only grows."""

from kubernetes import client

from wakeline import Context, Controller, Metadata, testing
from wakeline.kinds import Service, StatefulSet

REPORT = "https://github.com/tailscale/tailscale/issues/17107"
SPEC = {"type": "LoadBalancer", "loadBalancerClass": "tailscale", "ports": [{"port": 80}]}
SAMPLES = [{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": SPEC}]


def make(fixed: bool) -> Controller:
    services = Controller(Service, name="tailscale", owns=[StatefulSet])

    @services.reconcile
    async def reconcile(service: Service, ctx: Context) -> None:
        name = service.metadata.name
        hostname = f"{name}.{service.metadata.namespace}.ts.net"
        balancer = service.status.load_balancer
        ingress = list((balancer and balancer.ingress) or [])
        others = [each for each in ingress if each.hostname != hostname]
        if service.spec.type != "LoadBalancer" or service.spec.load_balancer_class != "tailscale":
            await ctx.prune()
            if others != ingress:
                balancer.ingress = others or None
            return

        labels, env = {"tailscale-proxy": name}, [{"name": "TS_HOSTNAME", "value": hostname}]
        pod = {"containers": [{"name": "proxy", "image": "tailscale:1.88", "env": env}]}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
        proxy = await ctx.ensure(StatefulSet(metadata=Metadata(name=f"ts-{name}"), spec=spec))
        if fixed or not proxy.status.ready_replicas:
            ingress = []
        if proxy.status.ready_replicas:
            ingress.append(client.V1LoadBalancerIngress(hostname=hostname))
        service.status.load_balancer = client.V1LoadBalancerStatus(ingress=ingress or None)

    return services


def check(*controllers) -> None:
    service = testing.simulate(SAMPLES, *controllers).get(Service, "web")
    assert len(service.status.load_balancer.ingress) == 1
