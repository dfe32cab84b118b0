from django.urls import path

from assay.screens.builder.chat import Builder

urlpatterns = [
    path("builder/", Builder.as_view(), name="builder"),
    path("builder/<int:chat>/", Builder.as_view(), name="builder_chat"),
]
