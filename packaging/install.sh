#!/bin/sh
# Installs the folder that holds this script under $PREFIX (/usr/local), or with --uninstall removes those files again.
# $DESTDIR goes before every path, for packagers. Neither way touches a cluster's data or /etc/pinnace.
set -eu
umask 022
from=$(dirname "$0")
prefix=${PREFIX:-/usr/local}
prefix=${prefix%/}
root=${DESTDIR:-}$prefix
# Off PATH, Pinnace's runc cannot take the place of Docker's or the system's.
programs=$root/lib/pinnace
units=$root/lib/systemd/system
documents=$root/share/doc/pinnace

fail() {
  echo "$*" >&2
  exit 1
}

install_unit() {
  program=$prefix/bin/pinnace
  case $program in *' '*) program=\"$program\" ;; esac
  sed "s|/usr/local/bin/pinnace|$(printf %s "$program" | sed 's/[|&\\]/\\&/g')|" "$1" >"$units/${1##*/}"
}

install_files() {
  [ -x "$from/pinnace" ] || fail "There is no program in $from: run the install.sh of an unpacked archive, or \`make install\` in a clone."
  mkdir -p "$root/bin" "$programs" "$documents/docs" ||
    fail "Cannot write to $root: run this with sudo, or set PREFIX to a folder of your own."
  install "$from/pinnace" "$programs"
  if [ -e "$from/runc" ]; then install "$from/runc" "$programs"; else rm -f "$programs/runc"; fi
  ln -sf ../lib/pinnace/pinnace "$root/bin/pinnace"
  # Where bin is itself a link, the relative path leads elsewhere.
  [ -x "$root/bin/pinnace" ] || ln -sf "$prefix/lib/pinnace/pinnace" "$root/bin/pinnace"
  install -m 644 "$from/LICENSE" "$from/THIRD_PARTY_NOTICES" "$from/README.md" "$documents"
  rm -f "$documents"/docs/*.md
  install -m 644 "$from"/docs/*.md "$documents/docs"
  if [ -d "$from/deploy" ]; then
    mkdir -p "$units"
    for unit in "$from"/deploy/*.service; do install_unit "$unit"; done
  fi
  echo "Installed $root/bin/pinnace."
}

remove_files() {
  [ -e "$programs/pinnace" ] || fail "Pinnace is not installed in $root: set PREFIX as you did to install it."
  # Without the program, nothing could stop the pods or remove their mounts and rules.
  for process in /proc/[0-9]*; do
    case $(readlink "$process/exe" 2>/dev/null) in "$(cd "$programs" && pwd -P)"/pinnace*)
      fail "Process ${process#/proc/} still runs Pinnace: stop each cluster with \`pinnace down --dir DIR\`, and try again." ;;
    esac
  done
  rm -f "$root/bin/pinnace" "$programs/pinnace" "$programs/runc" "$units/pinnace.service" "$units/pinnace-node.service" ||
    fail "Cannot write to $root: run this with sudo."
  rm -rf "$documents"
  rmdir "$programs" 2>/dev/null || echo "$programs stays, as it holds other files."
  echo "Removed Pinnace from $root. The data of clusters stays."
}

case $prefix/ in /*) ;; *) fail "PREFIX must be an absolute path, which $prefix is not." ;; esac
case $* in
  '') install_files ;;
  --uninstall) remove_files ;;
  *) fail "usage: [PREFIX=/usr/local] [DESTDIR=] $0 [--uninstall]" ;;
esac
if [ -z "${DESTDIR:-}" ] && [ -d /run/systemd/system ] && [ "$(id -u)" = 0 ]; then
  systemctl daemon-reload
fi
