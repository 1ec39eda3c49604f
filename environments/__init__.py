"""Tasks with compiled dynamics, feature maps, and the bridge to Gymnasium."""
