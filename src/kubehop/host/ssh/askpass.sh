#!/bin/sh
# ssh's SSH_ASKPASS: put its question on kubehop's terminal, one at a time, and print the answer.
exec <>"$KUBEHOP_TERMINAL" 2>&0

# Such as "Confirm user presence", which takes no answer.
if [ "${SSH_ASKPASS_PROMPT:-}" = none ]; then
  printf '%s\n' "$1" >&2
  exit
fi

until mkdir "$KUBEHOP_ASKING" 2>/dev/null; do sleep 0.2; done
before=$(stty -g)
trap 'stty "$before"; echo >&2; rmdir "$KUBEHOP_ASKING"' EXIT
trap 'exit 1' HUP TERM
stty -echo
printf %s "$1" >&2
IFS= read -r answer && printf '%s\n' "$answer"
