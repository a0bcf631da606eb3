"""The CronJob operator as it was before v1."""

from examples.cronjob import OldCronJob
from wakeline import Controller

cronjobs = Controller(OldCronJob)


@cronjobs.reconcile
async def reconcile(cron, ctx):
    ctx.set_condition("Ready", True, "Seen")
