"""A server is a QEMU guest on one libvirt host."""

from wakeline.drivers.libvirt.driver import LibvirtDriver

__all__ = ["LibvirtDriver"]
