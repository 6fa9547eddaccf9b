set -eu
for password in "$PASSWORD" "$RUNNER_PASSWORD"; do
  case "$password" in
    "" | *[!A-Za-z0-9_-]*) echo "A Redis password goes in a URL, so use only letters, digits, - and _." >&2; exit 1 ;;
  esac
done
# On standard input, since a command line would show the passwords to every process.
exec valkey-server - "$@" <<END
appendonly yes
appendfsync always
save ""
maxmemory $MAX_MEMORY
maxmemory-policy noeviction
user default on >$PASSWORD ~* &* +@all
user runner on >$RUNNER_PASSWORD $RUNNER_RULES
END
