"""What each chart shows, settled once. The figures and the pages only draw it."""
