"""Where the bytes come from: paths, archives, downloads and packages."""
