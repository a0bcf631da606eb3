"""A real kopf operator, in a site's namespace."""

import sys

from tests.support.site import bare_environment
from wakeline.localstack.child import Child


def kopf(site, cleanup, file, **environment):
    command = [sys.executable, "-m", "kopf", "run", "--standalone", "-n", site.name, file]
    variables = bare_environment(site.folder) | {"KUBECONFIG": str(site.plane.api.kubeconfig)}
    child = Child("kopf", command, site.folder / "kopf.log", environment=variables | environment)
    cleanup.callback(child.kill)
    child.launch()
    return child
