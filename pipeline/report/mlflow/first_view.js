// MLflow keeps its choice of view and columns in the browser, and its server cannot set them.
// So this makes the first choice, once. What the user chooses later stays.
function chooseFirstView(experiments, columnWidths) {
  const setOnce = (key, value) => localStorage.setItem(key, localStorage.getItem(key) ?? value);
  setOnce("mlflow.workflowType_v1", JSON.stringify("machine_learning"));
  setOnce("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");

  const scores = Object.keys(columnWidths).filter(column => column.startsWith("metrics."));
  for (const experiment of experiments) {
    const done = `medvqa.columns.${experiment}`;
    if (localStorage.getItem(done)) continue;
    const key = `MLflowLocalStorage-1.1-ExperimentPage-["${experiment}"]-ReactComponentState`;
    const view = JSON.parse(localStorage.getItem(key) ?? "{}");
    const chosen = (view.selectedColumns ?? []).filter(column => !column.startsWith("attributes."));
    view.selectedColumns = [...new Set([...scores, ...chosen])];
    if (!view.columnOrder?.length) {
      Object.assign(view, { columnOrder: Object.keys(columnWidths), columnWidths });
    }
    localStorage.setItem(key, JSON.stringify(view));
    localStorage.setItem(done, "true");
  }
}
