from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0002_run_approval"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="provider",
            field=models.TextField(blank=True),
        ),
        migrations.AlterField(
            model_name="run",
            name="trigger",
            field=models.CharField(
                choices=[
                    ("manual", "Manual"),
                    ("file", "File"),
                    ("regrade", "Regrade"),
                    ("save", "Save"),
                    ("deploy", "Deploy"),
                    ("schedule", "Schedule"),
                    ("retest", "Retest"),
                ],
                max_length=10,
            ),
        ),
    ]
