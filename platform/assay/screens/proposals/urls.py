from django.urls import path

from assay.screens.proposals.editing import EditProposal
from assay.screens.proposals.listing import Proposals
from assay.screens.proposals.proposal import ProposalScreen

urlpatterns = [
    path("proposals/", Proposals.as_view(), name="proposals"),
    path("proposals/<int:proposal>/", ProposalScreen.as_view(), name="proposal"),
    path("proposals/<int:proposal>/edit/", EditProposal.as_view(), name="edit_proposal"),
]
