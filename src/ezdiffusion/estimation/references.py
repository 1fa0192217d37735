"""The papers that the estimators cite."""

EZ_2007 = (
    "Wagenmakers, E.-J., van der Maas, H. L. J., & Grasman, R. P. P. P. (2007). An EZ-diffusion "
    "model for response time and accuracy. Psychonomic Bulletin & Review, 14, 3–22."
)
RATCLIFF_2002 = (
    "Ratcliff, R., & Tuerlinckx, F. (2002). Estimating parameters of the diffusion model: "
    "Approaches to dealing with contaminant reaction times and parameter variability. Psychonomic "
    "Bulletin & Review, 9, 438–481."
)
POWER_2017 = (
    "van Ravenzwaaij, D., Donkin, C., & Vandekerckhove, J. (2017). The EZ diffusion model "
    "provides a powerful test of simple empirical effects. Psychonomic Bulletin & Review, 24, "
    "547–556."
)
EZ2_2009 = (
    "Grasman, R. P. P. P., Wagenmakers, E.-J., & van der Maas, H. L. J. (2009). On the mean and "
    "variance of response times under the diffusion model with an application to parameter "
    "estimation. Journal of Mathematical Psychology, 53, 55–68."
)
