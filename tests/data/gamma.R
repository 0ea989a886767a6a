# Writes gamma.json. Run it from the top of the repository: Rscript tests/data/gamma.R
hitters <- na.omit(read.csv("tests/data/hitters.csv"))
formula <- "Salary ~ Hits + Walks + Years + PutOuts + Division"
fit <- glm(as.formula(formula), Gamma("log"), hitters, control = list(epsilon = 1e-15, maxit = 200))
shape <- MASS::gamma.shape(fit, it.lim = 100, eps.max = 1e-12)$alpha
likelihood <- sum(dgamma(hitters$Salary, shape, shape / fitted(fit), log = TRUE))
digits <- function(x) paste(sprintf("%.12g", x), collapse = ", ")
writeLines(sprintf(
  '{\n"formula": "%s",\n"coefficients": [%s],\n"shape": %s,\n"log_likelihood": %s\n}',
  formula, digits(coef(fit)), digits(shape), digits(likelihood)
), "tests/data/gamma.json")
