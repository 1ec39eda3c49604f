"""The experiments of Zhong, Liu, Zhang and Fu (2018), section 6."""
