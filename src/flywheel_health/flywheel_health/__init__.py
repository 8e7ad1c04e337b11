"""Estimators of what cannot be measured on the road: motor temperatures, battery charge and fatigue life."""
