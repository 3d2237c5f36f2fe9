"""What a run does and has done, as opposed to what is planned."""
