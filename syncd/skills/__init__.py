"""What one skill is: its files, name, frontmatter, adaptation and powers. All pure."""
