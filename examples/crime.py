"""Which of 15 measures explain the rate of crime in 47 US states?"""

from pathlib import Path

import pandas as pd

import mdlprior as mp

crime = pd.read_csv(Path(__file__).parent / "data" / "uscrime_log.csv")
fit = mp.select("y ~ .", data=crime)
print(fit)

comparison = fit.compare_criteria()
print("\nEach criterion's pick:")
for criterion, pick in comparison["pick"].to_series().items():
    print(f"  {criterion}: {pick}")
print("\nInclusion under each:")
print(comparison["inclusion"].to_pandas().T.round(2).to_string())

states = crime.head(5)
forecast = fit.predict_interval(states).to_dataframe()
print("\nThe first states, with 95% intervals:")
print(forecast.assign(predicted=fit.predict(states), observed=states["y"]).round(2).to_string())
