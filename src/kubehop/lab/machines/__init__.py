"""The machines that a lab is made of: their disks, and the two ways to run them."""
