"""Running a page's scripts, in Chromium or Splash."""
