#!/bin/bash
# sweep.sh STATE: once stdin closes, removes what a cluster keeps outside its namespaces: its state
# folder and the control groups of that name. It is a process of its own to outlive a killed owner.
state=$1
read -r _

shopt -s nullglob
for _ in {1..300}; do
    groups=(/sys/fs/cgroup/{,*/}"${state##*/}"*)
    [[ -e $state || ${#groups[@]} -gt 0 ]] || exit 0
    # Both fail until the last process of the cluster has ended.
    {
        rm -rf --one-file-system "$state" &&
            { ((${#groups[@]} == 0)) || find "${groups[@]}" -depth -type d -delete; }
    } 2>/dev/null || sleep 0.1
done
echo "could not remove $state or its control groups" >&2
exit 1
