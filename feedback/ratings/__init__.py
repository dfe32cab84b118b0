"""What staff and end users say of live answers, and the inbox of those to look at."""
