"""One pass: compare what is wanted with what is there, and close the gap."""
