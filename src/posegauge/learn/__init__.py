"""The learned pipeline: Mask R-CNN, keypoint heatmaps and multi-view PnP. Its networks need the `learn` extra."""
