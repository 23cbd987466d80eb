"""Throwaway homes, repositories and servers."""
