# Sourced in the guest before ibvm's command. The header of ibvm describes these functions.
export IBSIM_SOCKNAME=lab OSM_TMP_DIR=/tmp OSM_CACHE_DIR=/tmp
insmod /usr/local/bin/simib.ko
echo 8388608 >/proc/sys/net/core/wmem_default # or ibsim and a bridge could each wait for the other to read

# await TEXT FILE waits for the last background process to write that text.
await() {
	until grep -qs "$1" "$2"; do
		kill -0 $! 2>/dev/null || { cat "$2"; exit 1; }
		sleep 0.1
	done
}

sim() {
	ibsim -s -n "/usr/local/bin/$1" >ibsim.log 2>&1 &
	await 'simulator ready' ibsim.log
}

plug() {
	bridge "$@" >"$1.log" 2>&1 &
	await plugged "$1.log"
}

osm() {
	plug "$1"
	opensm -d2 -f osm.log -g "0x$(tr -d : <"/sys/class/infiniband/$1/node_guid")" >/dev/null &
	await 'SUBNET UP\|STANDBY' osm.log
}
