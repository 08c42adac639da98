# Turns the --help of the command "name" into its manual page.
function roff(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	return "\\&" text
}

/^Usage:$/ { part = "usage"; next }
/^Flags:$/ { part = "flags"; next }
/^$/ { next }
part == "" { about = about (about == "" ? "" : " ") $0 }
part == "usage" { sub(/^ +/, ""); usage = usage roff($0) "\n.br\n" }
part == "flags" {
	sub(/^ +/, "")
	if (/^-/ && match($0, /  +/))
		flags = flags ".TP\n\\fB" roff(substr($0, 1, RSTART - 1)) "\\fR\n" roff(substr($0, RSTART + RLENGTH)) "\n"
	else
		flags = flags roff($0) "\n"
}

END {
	summary = about
	sub(/\.( .*)?$/, "", summary)
	printf ".TH %s 1 \"\" Brine \"Brine Manual\"\n", toupper(name)
	printf ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n%s", name, roff(summary), usage
	printf ".SH DESCRIPTION\n%s\n.SH OPTIONS\n%s", roff(about), flags
	print ".SH FILES\n/etc/salt/master, /etc/salt/master.d/*.conf, /etc/salt/minion, /etc/salt/minion.d/*.conf"
	print ".SH SEE ALSO\n.nh\nsalt(1), salt\\-call(1), salt\\-cp(1), salt\\-key(1), salt\\-run(1), salt\\-master(1), salt\\-minion(1), salt\\-api(1)"
}
