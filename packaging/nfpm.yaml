# One package for each of Salt's daemons, so that either can be swapped alone. packaging/build sets the variables.
# None owns anything in /etc: a package manager would ask about the file, replace it or remove it.
name: brine-${ROLE}
version: ${VERSION}
version_schema: none
arch: ${ARCH}
section: admin
maintainer: The Brine authors
description: Drop-in replacement for salt-${ROLE}
provides: ['salt-${ROLE}']
conflicts: ['salt-${ROLE}']
depends: ['${NEEDS}']
overrides:
  deb:
    # salt-common has salt-call and the completions. A conflict with it would remove the Salt daemon that is to stay.
    replaces: ['salt-${ROLE}', salt-common]
    scripts: {postinstall: postinst, preremove: prerm}
  rpm:
    scripts: {preinstall: pre, postremove: postun}
rpm:
  scripts: {posttrans: posttrans}
# packaging/build appends the files.
contents:
