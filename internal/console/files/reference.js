// Starts Swagger UI, and stores the resources that the examples name.

import {isStored, runAction, selectOne, sendRequest} from "./requests.js";

// An operation takes its options in the query or in a JSON body, but not in both. Swagger UI would fill in both, so this
// plugin starts with an empty query, and fills in the query's "csv" example while the body is CSV.
const linkQueryToBody = () => ({
  statePlugins: {
    spec: {
      wrapActions: {
        updateJsonSpec: (update) => (specification) => {
          const operations = Object.values(specification.paths).flatMap(Object.values).filter((operation) => operation.requestBody);
          for (const parameter of operations.flatMap((operation) => operation.parameters ?? []).filter(({name}) => name === "options")) {
            Object.assign(parameter, {example: {}, "x-csv-example": parameter.examples?.csv?.value ?? {}});
            delete parameter.examples;
          }
          return update(specification);
        },
      },
    },
    oas3: {
      wrapActions: {
        setRequestContentType: (setType, {specActions, specSelectors}) => ({value, pathMethod}) => {
          const parameters = specSelectors.specJsonWithResolvedSubtrees().getIn(["paths", ...pathMethod, "parameters"]);
          const options = parameters?.find((parameter) => parameter.has("x-csv-example"));
          if (options) specActions.changeParamByIdentity(pathMethod, options, JSON.stringify(value === "text/csv" ? options.get("x-csv-example") : {}));
          return setType({value, pathMethod});
        },
      },
    },
  },
});

// Without a validatorUrl of null, Swagger UI shows a badge from another site.
SwaggerUIBundle({
  url: `${location.origin}/openapi.yaml`, dom_id: "#reference", deepLinking: true, validatorUrl: null, defaultModelsExpandDepth: 0, plugins: [linkQueryToBody],
});

const sendJSON = (method, path, body) => sendRequest(path, {method, body: JSON.stringify(body), headers: {"Content-Type": "application/json"}});

// exampleResources maps the path of each resource to the function that stores it, in order of dependency.
const exampleResources = {
  "/v1/datasets/normal": async (path) =>
    sendRequest(path, {method: "PUT", body: await (await sendRequest("/console/files/pump.csv")).blob(), headers: {"Content-Type": "text/csv"}}),
  "/v1/models/pump": () =>
    sendJSON("POST", "/v1/fit/gmm", {dataset: "normal", columns: ["pressure", "temperature"], components: 2, calibration: "stationary", name: "pump", wait: 60}),
};

const button = selectOne("#store-examples");
button.addEventListener("click", () => runAction(button, async () => {
  for (const [path, store] of Object.entries(exampleResources)) {
    if (!(await isStored(path))) await store(path);
  }
  button.replaceWith("They are stored.");
}));
