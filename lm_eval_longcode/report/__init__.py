"""From run folders to one frame of samples, and from that to the tables, the figures and the page."""
