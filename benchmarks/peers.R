# Times one R peer on one table, whose response is y, and prints the result as JSON.
# Usage: Rscript peers.R JOB TABLE.csv REPEATS
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[2])
table <- table[c("y", setdiff(names(table), "y"))]
n <- nrow(table)
p <- ncol(table) - 1

bms_inclusion <- function(...) {
  fit <- BMS::bms(table, mprior = "uniform", user.int = FALSE, nmodel = 100, ...)
  unname(coef(fit, order.by.pip = FALSE)[, "PIP"])
}
bas_glm <- function(family) {
  BAS::bas.glm(y ~ ., family, table, betaprior = BAS::bic.prior(n), modelprior = BAS::uniform(),
               method = "deterministic", n.models = 2^p)$probne0[-1]
}
earth_predictions <- function() {  # For the rows whose y is missing.
  known <- !is.na(table$y)
  fit <- earth::earth(table[known, -1], table$y[known], degree = 2, nk = 81, thresh = 0)
  predict(fit, table[!known, -1])
}
nnet_predictions <- function() {  # Sizes 1 to 10, with three starts each, chosen by BIC.
  known <- !is.na(table$y)
  x <- scale(table[-1])
  y <- scale(table$y[known])
  fits <- lapply(rep(1:10, 3), function(size) {
    nnet::nnet(x[known, ], y, size = size, linout = TRUE, maxit = 500, decay = 1e-4, trace = FALSE)
  })
  bics <- sapply(fits, function(fit) length(y) * log(mean(fit$residuals^2)) + length(fit$wts) * log(length(y)))
  predict(fits[[which.min(bics)]], x[!known, ]) * attr(y, "scaled:scale") + attr(y, "scaled:center")
}
# Rows whose y is 0 are places, and each other y is a sample. A fit that fails gives zeros.
densities <- function(at) {
  parts <- lapply(split(table[2:(p - 1)], table$y), function(part) drop(as.matrix(part)))
  unlist(lapply(parts[-1], function(x) {
    values <- tryCatch(at(x, parts[[1]]), error = function(e) NA)
    if (all(is.finite(values))) values else numeric(NROW(parts[[1]]))
  }))
}
logspline_at <- function(x, places) {
  bounds <- Filter(Negate(is.na), list(lbound = table$low[1], ubound = table$high[1]))
  capture.output(fit <- do.call(logspline::logspline, c(list(x), bounds)))
  logspline::dlogspline(places, fit)
}
mclust_at <- function(x, places) {
  suppressMessages(library(mclust))
  predict(densityMclust(x, plot = FALSE, verbose = FALSE), places)
}
jobs <- list(
  "logspline" = function() densities(logspline_at),
  "mclust" = function() densities(mclust_at),
  "ks" = function() densities(function(x, places) ks::kde(x, eval.points = places)$estimate),
  "BMS" = function() bms_inclusion(mcmc = "enumerate", g = n),
  "BMS:sample" = function() bms_inclusion(mcmc = "bd", g = p^2, iter = 1e6),
  "BAS" = function() {
    BAS::bas.lm(y ~ ., table, prior = "g-prior", alpha = n, modelprior = BAS::uniform(),
                method = "deterministic", n.models = 2^p)$probne0[-1]
  },
  "BAS:logistic" = function() bas_glm(binomial()),
  "BAS:poisson" = function() bas_glm(poisson()),
  "earth" = earth_predictions,
  "nnet" = nnet_predictions,
  "leaps" = function() {
    fits <- summary(leaps::regsubsets(y ~ ., table, nvmax = p, really.big = TRUE))
    as.numeric(fits$which[which.min(fits$bic), -1])
  },
  "lmSubsets" = function() {
    fit <- lmSubsets::lmSelect(y ~ ., table, penalty = "BIC")
    as.numeric(names(table)[-1] %in% variable.names(fit))
  }
)

if (!requireNamespace(sub(":.*", "", arguments[1]), quietly = TRUE)) quit(status = 3)
job <- jobs[[arguments[1]]]
timed <- function() {
  start <- Sys.time()
  answer <<- job()
  as.numeric(Sys.time() - start, units = "secs")
}
seconds <- timed()  # With any repeats, this first call only warms up.
if (arguments[3] != "0") seconds <- replicate(as.integer(arguments[3]), timed())
cat(sprintf('{"seconds": %.6f, "answer": [%s]}', median(seconds), toString(sprintf("%.12g", answer))))
