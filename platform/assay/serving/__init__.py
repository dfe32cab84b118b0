"""The web server, the django-q2 cluster, and the supervisor that keeps it working."""
