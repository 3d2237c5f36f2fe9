"""Download, build and cache what a lab is made of: programs, images and packages."""
