"""The accounts and name service that every host and container starts with."""

BASE_FILES = {
    "/etc/passwd": (
        "root:x:0:0:root:/root:/bin/bash\n"
        "sshd:x:100:65534::/run/sshd:/usr/sbin/nologin\n"
        "nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin\n"
    ),
    "/etc/shadow": "root:*:19000::::::\nsshd:!:19000::::::\nnobody:*:19000::::::\n",
    "/etc/group": "root:x:0:\ntty:x:5:\nusers:x:100:\ndocker:x:999:\nnogroup:x:65534:\n",
    "/etc/gshadow": "root:*::\ntty:*::\nusers:*::\ndocker:*::\nnogroup:*::\n",
    "/etc/nsswitch.conf": "".join(
        f"{database}: files\n"
        for database in ("passwd", "group", "shadow", "hosts", "protocols", "services")
    ),
    "/etc/resolv.conf": "",
    "/etc/ssh/ssh_config": "",
}
