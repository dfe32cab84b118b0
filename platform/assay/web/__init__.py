"""What all screens and API routes share. The screens and routes themselves are in the apps."""
