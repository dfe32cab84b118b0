from tests.feedback.reviews.conftest import model, olga

__all__ = ["model", "olga"]
