"""Old copies of a server's data."""

import shutil


def copy_of(server, *others):
    for each in (*others, server):
        each.stop(grace=2)
    copy = shutil.copytree(server.data, server.data.with_name("copy"))
    for each in (server, *others):
        each.start()
    return copy


def put_back(server, copy):
    server.kill()
    owner = server.data.stat()
    shutil.rmtree(server.data)
    if copy:
        copy.rename(server.data)
        for path in (server.data, *server.data.rglob("*")):
            shutil.chown(path, owner.st_uid, owner.st_gid)
    server.start()


def restore_cluster(plane, copy):
    plane.api.kill()
    put_back(plane.etcd, copy)
    plane.api.start()


def backup_of(document):
    """The manifest as a backup tool restores it: without its UID and its status."""
    names = document["metadata"]
    kept = {name: names[name] for name in ("name", "annotations", "finalizers") if name in names}
    return {name: document[name] for name in ("apiVersion", "kind", "spec")} | {"metadata": kept}


def lose(objects, name):
    """As with a cluster. No worker may be running."""
    objects.edit(name, {"finalizers": []})
    objects.delete(name)
    objects.gone(name)
