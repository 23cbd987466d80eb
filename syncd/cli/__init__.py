"""Parse, call, render. The only package that prints or exits."""
