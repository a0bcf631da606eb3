"""A server is a QEMU guest on one libvirt host."""

from wakeline_drivers.libvirt.driver import LibvirtDriver

__all__ = ["LibvirtDriver"]
