"""An edit of the Secret with additional scrape jobs does not reach the agent's configuration."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import Secret

REPORT = "https://github.com/VictoriaMetrics/operator/pull/21"
AGENT = {"apiVersion": "victoriametrics.com/v1", "kind": "VMAgent", "metadata": {"name": "main"}}
SAMPLES = [AGENT | {"spec": {"scrapeSeconds": 30}}]


class KeyRef(Model):
    name: str = Field(pattern="^[a-z]([a-z0-9-]*[a-z0-9])?$")
    key: str = Field(min_length=1)


class AgentSpec(Model):
    scrape_seconds: int = Field(default=30, ge=1)
    additional_scrape_configs: KeyRef | None = None


class VMAgent(Resource, group="victoriametrics.com", version="v1"):
    spec: AgentSpec
    status: Status


def make(fixed: bool) -> Controller:
    agents = Controller(VMAgent, owns=[Secret])
    if fixed:
        agents.watches(Secret, named_by="spec.additionalScrapeConfigs.name")

    @agents.reconcile
    async def reconcile(agent: VMAgent, ctx: Context) -> None:
        jobs = "[]"
        if ref := agent.spec.additional_scrape_configs:
            source = await ctx.get(Secret, ref.name)
            jobs = source and source.text(ref.key)
            if jobs is None:
                raise ReconcileError(f"there is no Secret {ref.name} with the key {ref.key}")
        files = {"global.yaml": f"scrape_interval: {agent.spec.scrape_seconds}s", "jobs.yaml": jobs}
        named = Metadata(name=f"vmagent-{agent.metadata.name}")
        await ctx.ensure(Secret(metadata=named, string_data=files))
        ctx.set_condition("Ready", True, "Configured")

    return agents


def check(*controllers) -> None:
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "extra"}}
    old, new = (secret | {"stringData": {"jobs": f"- job_name: {job}"}} for job in ("old", "new"))
    agent = AGENT | {"spec": {"additionalScrapeConfigs": {"name": "extra", "key": "jobs"}}}
    ending = testing.simulate([old, agent, new], *controllers)
    assert ending.get(Secret, "vmagent-main").text("jobs.yaml") == "- job_name: new"
