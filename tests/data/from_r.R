# Writes from_r.json: R's side of each pair in docs/from-r.md. Run it from the top of the repository.
library(BAS)
library(earth)
library(leaps)
library(logspline)
set.seed(1)
crime <- read.csv("examples/data/uscrime_log.csv")
ozone <- read.csv("examples/data/ozone.csv")
x <- read.csv("examples/data/danish.csv")$dat
pima <- read.csv("tests/data/pima_train.csv", stringsAsFactors = TRUE)
births <- read.csv("tests/data/birthwt.csv")

inclusion <- function(fit) fit$probne0[-1]
g_prior <- function(...) bas.lm(y ~ ., crime, prior = "g-prior", alpha = 47, ...)
bic_glm <- function(formula, family, data) {
  bas.glm(formula, family, data, betaprior = bic.prior(nrow(data)), modelprior = uniform(),
          method = "deterministic")
}
fit <- g_prior(modelprior = uniform())
bas <- list(
  inclusion = inclusion(fit),
  weights = sort(fit$postprobs, decreasing = TRUE)[1:5],
  means = coef(fit)$postmean,
  sds = coef(fit)$postsd,
  predictions = sapply(c("BMA", "HPM", "MPM"), simplify = FALSE, function(estimator) {
    c(predict(fit, crime[1:3, ], estimator = estimator)$fit)
  }),
  bic = inclusion(bas.lm(y ~ ., crime, prior = "BIC")),
  bic_uniform = inclusion(bas.lm(y ~ ., crime, prior = "BIC", modelprior = uniform())),
  beta_binomial = inclusion(g_prior(modelprior = beta.binomial(1, 1))),
  always = inclusion(g_prior(modelprior = uniform(), include.always = ~Ed)),
  always_beta_binomial = inclusion(g_prior(include.always = ~Ed)),
  mcmc = inclusion(g_prior(modelprior = uniform(), method = "MCMC", MCMC.iterations = 1e6)),
  logistic = inclusion(bic_glm(type ~ ., binomial(), pima)),
  poisson = inclusion(bic_glm(ftv ~ age + lwt + smoke + ht, poisson(), births))
)

fits <- summary(regsubsets(y ~ ., crime, nvmax = 8))
terms <- names(which(fits$which[which.min(fits$bic), -1]))
best <- lm(reformulate(terms, "y"), crime)
leaps <- list(
  terms = terms, bic = min(fits$bic), coefficients = unname(coef(best)),
  BIC = BIC(best), constant_BIC = BIC(lm(y ~ 1, crime))
)

fit <- earth(O3 ~ ., ozone, degree = 2)
hotter <- ozone[c(1, 1, 1), ]
hotter$temp <- c(100, 110, 120)
varying <- earth(O3 ~ ., ozone, degree = 2, nfold = 5, ncross = 3, varmod.method = "const")
ends <- predict(varying, ozone, interval = "pint", level = 0.95)
earth <- list(
  r_squared = fit$rsq, hotter = c(predict(fit, hotter)),
  interval_width = mean(ends$upr - ends$lwr)
)

fit <- logspline(x, lbound = 1)
capture.output(censored <- oldlogspline(x[x < 10], right = rep(10, sum(x >= 10)), lbound = 1))
logspline <- list(
  quantiles = qlogspline(c(0.5, 0.9, 0.995), fit),
  pdf = dlogspline(c(2, 5), fit), cdf = plogspline(c(2, 5), fit),
  far_log_pdf = log(dlogspline(c(300, 400, 500), fit)),
  censored_cdf = poldlogspline(c(2, 5), censored)
)

answers <- list(bas = bas, leaps = leaps, earth = earth, logspline = logspline)
jsonlite::write_json(answers, "tests/data/from_r.json", auto_unbox = TRUE, digits = I(12), pretty = TRUE)
