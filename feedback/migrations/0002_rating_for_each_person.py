from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("feedback", "0001_initial"),
        ("workspaces", "0001_initial"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="feedback",
            name="one_rating",
        ),
        migrations.AddConstraint(
            model_name="feedback",
            constraint=models.UniqueConstraint(
                models.F("trace"),
                models.F("source"),
                models.F("step"),
                models.F("given_by"),
                name="one_rating_for_a_person",
            ),
        ),
        migrations.AddConstraint(
            model_name="feedback",
            constraint=models.UniqueConstraint(
                models.F("trace"),
                models.F("step"),
                condition=models.Q(("source", "user")),
                name="one_end_user_rating",
            ),
        ),
    ]
