"""What a change of settings takes: a restart, a drain, a note, or a refusal."""
