#!/bin/sh
# Serves /srv by NFS and SMB inside the guest, and mounts it at /mnt/PROTOCOL-CLIENT.
# Each of the two clients has a network namespace, and so its own connections and caches.
set -eu

prepare() {
    printf 'root:x:0:0::/:\nnobody:x:65534:65534::/:\n_rpc:x:100:65534::/:\n' > /etc/passwd
    printf 'root:x:0:\nnogroup:x:65534:\n' > /etc/group
    printf 'tcp 6 TCP\nudp 17 UDP\n' > /etc/protocols
    printf 'sunrpc 111/tcp rpcbind\nsunrpc 111/udp rpcbind\nnfs 2049/tcp\n' > /etc/services
    printf '%s\n' 'tcp tpi_cots_ord v inet tcp - -' 'udp tpi_clts v inet udp - -' \
        'local tpi_cots_ord - loopback - - -' > /etc/netconfig
    hostname server
    echo '127.0.0.1 localhost server' > /etc/hosts
    ip link set lo up
    /load-module virtio_blk
    mkdir /srv
    mount -t ext4 /dev/vda /srv
    for client in 1 2; do
        /usr/bin/ip netns add $client
        /usr/bin/ip link add server$client type veth peer name client netns $client
        ip address add 192.168.$client.1/24 dev server$client
        ip link set server$client up
        /usr/bin/ip -n $client address add 192.168.$client.2/24 dev client
        /usr/bin/ip -n $client link set client up
    done
}

# Nothing keeps track of the clients, so a restart makes the server forget all that they had open.
start_nfs() {
    if [ ! -d /var/lib/nfs ]; then
        mkdir -p /var/lib/nfs /run/rpcbind
        touch /var/lib/nfs/etab /etc/exports
        /load-module nfsd
        mount -t nfsd none /proc/fs/nfsd
        rpcbind
        exportfs -i -o rw,no_root_squash,no_subtree_check 192.168.0.0/16:/srv
        rpc.mountd
    fi
    rpc.nfsd --lease-time 10 --grace-time 10 4
}

stop_nfs() { rpc.nfsd 0; }

start_smb() {
    if [ ! -d /etc/samba ]; then
        mkdir -p /etc/samba /run/samba /var/lib/samba/private /var/cache/samba /var/log/samba
        mkdir /sys/fs/cgroup/samba
        printf '%s\n' '[global]' 'disable spoolss = yes' 'load printers = no' \
            '[store]' 'path = /srv' 'writeable = yes' > /etc/samba/smb.conf
        printf 'guest\nguest\n' | smbpasswd -a -s root
    fi
    sh -c 'echo 0 > /sys/fs/cgroup/samba/cgroup.procs; exec smbd'
    until netstat -ltn | grep -q ':445 '; do sleep 0.5; done
}

stop_smb() {
    echo 1 > /sys/fs/cgroup/samba/cgroup.kill
    until grep -q 'populated 0' /sys/fs/cgroup/samba/cgroup.events; do sleep 0.1; done
    rm /run/samba/smbd.pid
}

attach() {
    for client in 1 2; do
        point=/mnt/$1-$client server=192.168.$client.1
        case $1 in
        # The only option that is not a default. It spares a lock daemon for each client.
        nfs3) mounting="mount.nfs $server:/srv $point -o vers=3,nolock" ;;
        nfs4) mounting="mount.nfs $server:/srv $point -o vers=4" ;;
        smb) mounting="mount.cifs //$server/store $point -o user=root,password=guest" ;;
        esac
        mkdir -p "$point"
        nsenter --net=/run/netns/$client unshare -u sh -c "hostname client$client; $mounting"
        # This waits until a new server lets files be opened.
        touch "$point/ready"
    done
}

"$@"
