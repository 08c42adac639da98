# The start of every maintainer script. $role is master, minion or api.
unit=salt-$role.service
config=/etc/salt/$role
sample=/usr/share/brine/$role

has_systemd() { command -v systemctl >/dev/null; }
booted() { [ -d /run/systemd/system ]; }

seed_config() {
	[ -f "$sample" ] || return 0
	mkdir -p "$config.d"
	[ -e "$config" ] || [ -L "$config" ] || install -m 640 "$sample" "$config"
}

# restart_upgraded COMMAND... restarts a running daemon by COMMAND. A minion first finishes
# its jobs, for up to 15 minutes, since one of them may be running this script.
restart_upgraded() {
	if [ "$role" != minion ]; then
		"$@"
	elif systemctl --quiet is-active "$unit"; then
		systemd-run --quiet --collect --description='Restart salt-minion once it is idle' \
			sh -c '
				for _ in $(seq 900); do
					/usr/bin/salt-call --local --out=json saltutil.running | grep -q jid || break
					sleep 1
				done
				exec "$@"' sh "$@"
	fi
}

