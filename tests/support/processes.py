"""Looks at the processes that a test has started."""

import psutil


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def are_gone(processes):
    try:
        return all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in processes)
    except psutil.NoSuchProcess:
        return False


def talks_to(process, server):
    ports = [link.raddr.port for link in process.net_connections("tcp") if link.raddr]
    return int(server.origin.rpartition(":")[2]) in ports
